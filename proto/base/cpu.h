// base/cpu.h: what this process may use of the processor.
#pragma once
#include "base/base.h"

// Whether the *_avx2.c kernels can run; they exist only where __x86_64__ is defined.
// WEIR_PORTABLE=1 in the environment says no. Ask once per object, not per call.
bool cpu_has_avx2(void);

// The cores allowed by both the affinity mask and the cgroup's quota; at least 1.
uint32_t cpu_count(void);
