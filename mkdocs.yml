# The manual as a site. scripts/docs builds it.
site_name: Systola
site_description: A compiler, simulator and RTL for a parametric systolic-array NPU
site_dir: build/site
hooks: [scripts/docs_hooks.py]
plugins: [search, offline]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  icon: {logo: material/grid}
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      toggle: {icon: material/weather-night, name: Switch to dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      toggle: {icon: material/weather-sunny, name: Switch to light}
extra_css: [site.css]
extra:
  # The hooks write this file. Unless its name holds "iframe-worker", the offline plugin adds a CDN's.
  polyfills: [search/no-iframe-worker.js]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The same anchors as on a git host.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Home: index.md
  - Guide:
      - guide/first-run.md
      - guide/your-model.md
      - guide/sizing.md
      - guide/language-model.md
      - guide/instruction.md
      - guide/timing.md
      - guide/hand-over.md
      - guide/glossary.md
  - Reference:
      - Interfaces: [install.md, command-line.md, options.md, python-api.md, cpp-api.md]
      - Models:
          - operators.md
          - limits.md
          - precision.md
          - numerics.md
          - generation.md
          - learning.md
          - scale-sim.md
      - Designs:
          - configuration.md
          - features.md
          - system.md
          - sweeps.md
          - clusters.md
          - search.md
          - reports.md
          - energy-and-area.md
          - custom-instructions.md
          - suggest.md
          - efficiency.md
          - tuning.md
      - The NPU: [hardware.md, lanes.md, isa.md, programs.md, synthesis.md, fpga.md]
      - Comparing: [benchmarks.md, cpu.md, ahead-of-time.md, gpu.md, ptx-simulator.md]
      - Changing Systola: [architecture.md, testing.md]
