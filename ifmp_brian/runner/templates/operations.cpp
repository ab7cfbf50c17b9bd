// Every Brian2 code object in one translation unit.
#include <algorithm>
#include <chrono>
#include <climits>
#include <cmath>
#include <cstring>
#include <ctime>
#include <fstream>
#include <iostream>
{% if lists_spikes %}
#ifdef __AVX512F__
#include <immintrin.h>
#endif
{% endif %}
#include "objects.h"
#include "brianlib/common_math.h"
{% include "units.h" %}
