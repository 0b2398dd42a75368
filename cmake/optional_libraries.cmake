# The libraries that the headers use where a macro says that they are linked. This build and the
# installed package both include it. It adds the targets ccnn_codecs and ccnn_unicode, which link
# whatever is found, and lists the rest in CCNN_MISSING_LIBRARIES. It links files and not the
# finders' targets, so that a user's own find_package(PNG) and ours never meet.

# ccnn_use(TARGET NAME HEADER LIBRARY...) defines CCNN_WITH_<NAME>. -DCCNN_WITH_<NAME>=OFF forbids it.
# JPEG and PNG are always used, and have no macro.
function(ccnn_use target name header)
  find_path(CCNN_${name}_INCLUDE_DIR ${header})
  set(libraries)
  foreach(library IN LISTS ARGN)
    find_library(CCNN_${library}_LIBRARY ${library})
    list(APPEND libraries ${CCNN_${library}_LIBRARY})
  endforeach()
  set(usable TRUE)
  if(NOT CCNN_${name}_INCLUDE_DIR OR libraries MATCHES -NOTFOUND OR
     (DEFINED CCNN_WITH_${name} AND NOT CCNN_WITH_${name} AND NOT name MATCHES "JPEG|PNG"))
    set(usable FALSE)
  elseif(name STREQUAL "TIFF")  # Versions before 4.5 lack it.
    file(STRINGS ${CCNN_TIFF_INCLUDE_DIR}/tiffio.h usable REGEX TIFFClientOpenExt LIMIT_COUNT 1)
  elseif(name STREQUAL "HEIF")  # Versions before 1.15 lack it. Later ones split their header.
    file(STRINGS ${CCNN_HEIF_INCLUDE_DIR}/libheif/heif.h usable
      REGEX "heif_get_decoder_descriptors|heif_decoding\\.h" LIMIT_COUNT 1)
  endif()
  if(NOT usable)
    set(CCNN_MISSING_LIBRARIES ${CCNN_MISSING_LIBRARIES} lib${ARGV3} PARENT_SCOPE)
    return()
  endif()
  target_include_directories(${target} INTERFACE ${CCNN_${name}_INCLUDE_DIR})
  target_link_libraries(${target} INTERFACE ${libraries})
  if(NOT name MATCHES "JPEG|PNG")
    target_compile_definitions(${target} INTERFACE CCNN_WITH_${name})
  endif()
endfunction()

if(NOT TARGET ccnn_codecs)
  add_library(ccnn_codecs INTERFACE IMPORTED GLOBAL)
  add_library(ccnn_unicode INTERFACE IMPORTED GLOBAL)
  ccnn_use(ccnn_codecs JPEG jpeglib.h jpeg)
  ccnn_use(ccnn_codecs PNG png.h png)
  ccnn_use(ccnn_codecs TIFF tiffio.h tiff)
  ccnn_use(ccnn_codecs WEBP webp/demux.h webpdemux webp)
  ccnn_use(ccnn_codecs HEIF libheif/heif.h heif)
  ccnn_use(ccnn_codecs LCMS lcms2.h lcms2)
  ccnn_use(ccnn_unicode UTF8PROC utf8proc.h utf8proc)
  if(TARGET ZLIB::ZLIB)
    target_link_libraries(ccnn_codecs INTERFACE ${ZLIB_LIBRARIES})  # After a static libpng.
  endif()
endif()
