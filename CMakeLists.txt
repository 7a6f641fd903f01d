cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(TumorSynth)

# The example.com addresses are placeholders: the project has no public home yet.
set(EXTENSION_HOMEPAGE "https://example.com/SlicerTumorSynth")
set(EXTENSION_ICONURL "https://example.com/SlicerTumorSynth/Resources/TumorSynth.png")
set(EXTENSION_SCREENSHOTURLS "https://example.com/SlicerTumorSynth/Resources/Screenshots/result.png")
set(EXTENSION_CONTRIBUTORS "The TumorSynth contributors")
set(EXTENSION_DESCRIPTION "Adds synthetic gliomas, with exact segmentations, to healthy brain MRI. \
Place three concentric circles on a scan, or make whole training sets. For research use only.")
set(EXTENSION_DEPENDS PyTorch)

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(TumorSynth)

# The module's Help opens the manual, which lies beside the module's folder as it does here.
install(DIRECTORY docs Resources DESTINATION ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}/.. COMPONENT RuntimeLibraries)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
