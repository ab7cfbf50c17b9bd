{# What gather.cpp and tiles.cpp do with a target's sums, which they hold in the vectors `sum`.

With `steps`, the weights are whole numbers. They are added in 16 bits, and their sum moves on to `wide` before it could
overflow. Nothing is rounded, so float64 would give the same. #}

{% macro vectors(steps, block, channels) %}
#if defined __AVX512BW__
constexpr int BYTES = 64;
#elif defined __AVX2__
constexpr int BYTES = 32;
#else
constexpr int BYTES = 16;
#endif
typedef {{"int16_t" if steps else "double"}} Weight;
constexpr int BLOCK = {{block}}, WIDEST = BYTES / sizeof(Weight), LANES = BLOCK % WIDEST ? WIDEST / 2 : WIDEST;
typedef Weight Lanes __attribute__((vector_size(LANES * sizeof(Weight)), aligned(sizeof(Weight))));
// A block is summed in parts, if it would not fit into 12 registers.
constexpr int PARTS = BLOCK <= 12 * LANES ? 1 : BLOCK <= 24 * LANES ? 2 : 4, PART = BLOCK / PARTS, VECTORS = PART / LANES;
{% if steps %}
const int most = _namespace{{steps}}[{{channels}}];  // weights that 16 bits can add up; each output's step comes first
{% endif %}
{% endmacro %}

{% macro each_vector(statement) %}
#pragma GCC unroll 16
for (int k = 0; k < VECTORS; k++) {{statement}};
{% endmacro %}

{# Adds the `weights` of the listed sources from `n` to `end`. #}
{% macro add(steps, weights, amount) %}
{% if steps %}
while (true) {
    const int stop = std::min(end, n + room);
    for (room -= stop - n; n < stop; n++) {
        const Lanes* weights = (const Lanes*)({{weights}});
        {{each_vector("sum[k] += weights[k]")|indent(8)}}
    }
    if (n == end) break;
    alignas(64) int16_t narrow[PART];
    {{each_vector("((Lanes*)narrow)[k] = sum[k], sum[k] = Lanes{}")|indent}}
    if (!moved) std::fill_n(wide, PART, 0);
    for (int k = 0; k < PART; k++) wide[k] += narrow[k];
    room = most, moved = true;
}
{% else %}
for (; n < end; n++) {
    const Lanes* weights = (const Lanes*)({{weights}});
    {{each_vector("sum[k] += weights[k]" + (" * " + amount if amount else ""))|indent}}
}
{% endif %}
{% endmacro %}

{# Where the `used` sums go, for the group's outputs from `output` on. #}
{% macro target(current, position, outputs, groups) %}
double* __restrict current = brian::{{current}} + ({{position}}) * {{outputs * groups}} + group * {{outputs}} + output;
const int used = {{outputs}} % PART ? std::min(PART, {{outputs}} - output) : PART;
{% endmacro %}

{% macro finish(steps, outputs, opens, divisor) %}
{% set divided = " / %d.0" % divisor if divisor > 1 else "" %}
alignas(64) Weight found[PART];
{{each_vector("((Lanes*)found)[k] = sum[k]")}}
{% if steps %}
const double* __restrict steps = _namespace{{steps}} + group * {{outputs}} + output;
{% for condition, total in (("if (moved)", "(wide[k] + found[k])"), ("else", "found[k]")) %}
{{condition}} {
    #pragma omp simd
    for (int k = 0; k < used; k++) current[k] = ({{"" if opens else "current[k] + "}}{{total}} * steps[k]){{divided}};
}
{% endfor %}
{% else %}
for (int k = 0; k < used; k++) current[k] = found[k]{{divided}};
{% endif %}
{% endmacro %}
