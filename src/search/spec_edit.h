// Changes a spec in place, so that the user's comments and layout stay.
#pragma once

#include <functional>
#include <string>

namespace ok {

// `change` gets the text of the value at `path`, as "block[0]". Without one, nothing happens.
void rewrite_value(std::string& spec, const std::string& path,
                   const std::function<std::string(const std::string&)>& change);

}  // namespace ok
