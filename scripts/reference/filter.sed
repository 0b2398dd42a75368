# What Doxygen would misread in a header.
s,(^| )//.*,,
s/CCNN_(HD|INLINE)//g
s/::inline CCNN_ISA//
s/inline namespace CCNN_ISA/extern "C++"/

# Directives, with their continuations.
/^ *#.*\\$/,/[^\\]$/s/.*//
s/^ *#.*//

# It would list each of these names in the second namespace too.
s/^using ccnn::[^=]*;//
