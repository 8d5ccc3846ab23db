# Builds the wheel and tries it on each Python. A tag such as v0.1.0 also publishes it, which needs
# the environment `release` to be a trusted publisher of the package.
name: wheel

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    # The oldest system that we build on, since the wheel needs a C library as new as its builder's.
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - run: scripts/wheel dist
      - name: Fetch the source of libexif, which the LGPL asks us to offer with the wheel
        run: |
          sed -i 's/^Types: deb$/Types: deb deb-src/' /etc/apt/sources.list.d/debian.sources
          apt-get update
          mkdir sources && cd sources
          apt-get source --download-only "libexif=$(dpkg-query -W -f '${source:Version}' libexif12)"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: |
            dist/
            sources/

  try:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: wheel
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install dist/*.whl
      - run: python tests/python/first_run.py examples/digits

  publish:
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: wheel
      - name: Check that the tag is the wheel's version
        run: ls dist/systola-"${GITHUB_REF_NAME#v}"-*.whl
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" dist/* sources/*
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: pypa/gh-action-pypi-publish@release/v1
