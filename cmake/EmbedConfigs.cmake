# Run with -P: writes OUTPUT, a C++ file that holds every YAML file under CONFIGS.

file(GLOB_RECURSE files RELATIVE ${CONFIGS} ${CONFIGS}/*.yaml)
list(SORT files COMPARE NATURAL)
set(entries "")
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH folder)
  cmake_path(GET file STEM LAST_ONLY name)
  file(READ ${CONFIGS}/${file} text)
  string(APPEND entries "      {\"${folder}\", \"${name}\", R\"yaml(${text})yaml\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"bench/model/builtin.h\"

std::span<const kernelmark::bench::BuiltinFile> kernelmark::bench::builtin_files() {
  static constexpr BuiltinFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
