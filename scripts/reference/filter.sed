# What Doxygen would misread in a header.
s,(^| )//.*,,
s/CCNN_(HD|INLINE|API)//g
s/::inline CCNN_ISA//
s/inline namespace CCNN_ISA/extern "C++"/

# What ccnn::compiled instantiates.
/^#ifdef CCNN_COMPILED_CPU/,/^#endif/s/.*//

# Directives, with their continuations.
/^ *#.*\\$/,/[^\\]$/s/.*//
s/^ *#.*//

# The overloads that only explain wrong arguments.
/^CCNN_EXPLAIN_MISFITS.*[^)]$/,/[)]$/s/.*//
s/^CCNN_EXPLAIN_MISFITS.*//

# It would list each of these names in the second namespace too.
s/^using ccnn::[^=]*;//
