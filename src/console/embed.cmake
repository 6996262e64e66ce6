# cmake -DFILES=a;b -DOUTPUT=x.cpp -P embed.cmake: writes the function that
# files.hpp declares.
set(arrays "")
set(cases "")
foreach(path IN LISTS FILES)
  # The console's own files keep their folders, and one from elsewhere has only its name.
  file(RELATIVE_PATH name ${CMAKE_CURRENT_LIST_DIR} ${path})
  if(name MATCHES "^\\.\\./")
    get_filename_component(name ${path} NAME)
  endif()
  string(MAKE_C_IDENTIFIER ${name} array)
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char ${array}[] = {${bytes}};\n")
  string(APPEND cases "  if (name == \"${name}\") "
                      "return {reinterpret_cast<const char*>(${array}), sizeof ${array}};\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"console/files.hpp\"

${arrays}
std::string_view spillway::console::file_named(std::string_view name) {
${cases}  return {};
}
")
