# Compiles a target as one translation unit, or a few. Most of a small file's time goes into
# headers and templates that its neighbours use too.
#
#   orslot_units(TARGET [APART FOLDER...] [ALONE FILE...])
#
# Each APART folder is a unit, and the target's other sources are one together. A file that is
# ALONE has a heavy library or its own flags, which the rest should not pay for.
function(orslot_units target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "APART;ALONE")
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ORSLOT_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE name)
    string(REGEX MATCH "^[^/]*" unit ${name})
    if(NOT unit IN_LIST arg_APART)
      set(unit ${target})
    endif()
    if(NOT name IN_LIST arg_ALONE)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
    endif()
  endforeach()
endfunction()
