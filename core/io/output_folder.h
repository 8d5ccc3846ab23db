// A folder whose files of one kind all come from one run. A hidden list there says which we wrote,
// so that a later run can remove those and no others.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "core/io/file_set.h"

namespace systola {

class OutputFolder {
 public:
  // Whether a path within the folder could be taken for one of a run's.
  using Resembles = std::function<bool(const std::string&)>;

  // `kind` names the list. Nothing is written yet.
  OutputFolder(std::filesystem::path folder, std::string_view kind, const Resembles& resembles);

  // Refuses if a file that resembles a run's would be left among the new ones, because it is not
  // known to be ours and is not among these.
  void refuse_strangers(const std::function<bool(const std::string&)>& is_replaced) const;
  void add(const std::string& name, std::string_view contents);
  // For a file that users may edit. An edited one stays, and gives false, if ours is the same as
  // last time. If both have changed, it refuses.
  bool add_unless_edited(const std::string& name, std::string_view contents);
  // Puts what was added in place, and removes the rest of an earlier run. More may be added.
  void commit();

 private:
  std::filesystem::path folder_;
  std::filesystem::path list_;
  std::map<std::string, bool> earlier_;     // and whether each is still as we wrote it
  std::map<std::string, uint64_t> edited_;  // what we wrote, where that has been changed since
  std::map<std::string, uint64_t> written_;
  FileSet drafts_;
};

}  // namespace systola
