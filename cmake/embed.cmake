# A script: writes OUTPUT, a C file with the text of each of FILES under its path from ROOT.
foreach(file ${FILES})
  file(RELATIVE_PATH path ${ROOT} ${file})
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped ${hex})
  string(APPEND paths "    \"${path}\",\n")
  string(APPEND texts "    \"${escaped}\",\n")
endforeach()
list(LENGTH FILES count)
file(WRITE ${OUTPUT}
     "const char *const fv_kernel_paths[] = {\n${paths}};\n"
     "const char *const fv_kernel_texts[] = {\n${texts}};\n"
     "const int fv_kernel_file_count = ${count};\n")
