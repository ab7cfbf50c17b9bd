// The whole project in one translation unit. Headers come first, or they would land in a code object's namespace.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <iomanip>
#include <iostream>
#include <limits.h>
#include <map>
#include <stdint.h>
#include <string>
#include <thrust/copy.h>
#include <thrust/count.h>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/unique.h>
#include <tuple>
#include <vector>
#include "objects.h"
#include "brianlib/common_math.h"
#include "brianlib/cuda_utils.h"
#include "brianlib/stdint_compat.h"
{% include "units.h" %}

// main.cu names these after the point where it leaves.
{% for function in unreached %}
void {{function}}() {}
{% endfor %}

{% for file in others %}
#include "{{file}}"
{% endfor %}
