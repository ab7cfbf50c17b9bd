{# Appends to `active`, from `count` on, the places from `start` of those among `size` sources that sent something. #}
{% macro append(sources, start, size) %}
{
    const auto* __restrict these = {{sources}};
    int at = 0;
    #ifdef __AVX2__
    // Eight at a time: their signs pick a row of places.
    typedef int Places __attribute__((vector_size(32), aligned(4)));
    typedef float Floats __attribute__((vector_size(32)));
    typedef std::decay_t<decltype(*these)> Source;
    typedef Source Sources __attribute__((vector_size(32), aligned(4)));
    for (; at + 8 <= {{size}}; at += 8) {
        const Sources* eight = (const Sources*)(these + at);
        int which;
        if constexpr (sizeof(Source) == 4) which = __builtin_ia32_movmskps256(Floats(eight[0] != 0));
        else which = __builtin_ia32_movmskpd256(Doubles(eight[0] != 0)) | __builtin_ia32_movmskpd256(Doubles(eight[1] != 0)) << 4;
        *(Places*)(active + count) = *(const Places*)PLACES.rows[which] + ({{start}} + at);
        count += __builtin_popcount(which);
    }
    #endif
    for (; at < {{size}}; at++) {
        active[count] = {{start}} + at;
        count += these[at] != 0;
    }
}
{% endmacro %}

{% macro places() %}
typedef double Doubles __attribute__((vector_size(32)));
static constexpr struct Table {
    alignas(32) int rows[256][8] = {};
    constexpr Table() {
        for (int which = 0; which < 256; which++)
            for (int bit = 0, count = 0; bit < 8; bit++)
                if (which >> bit & 1) rows[which][count++] = bit;
    }
} PLACES;
{% endmacro %}

{% macro lists(pixels, inputs, tile, binary) %}
static std::vector<int> active_list({{pixels * inputs}} + 8), first_list({{pixels * -(-inputs // tile)}} + 1);
int *__restrict active = active_list.data(), *__restrict first = first_list.data();
{% if not binary %}
static std::vector<double> amount_list(active_list.size());
double* __restrict amounts = amount_list.data();
{% endif %}
{% endmacro %}

{# Lists the sources of `group` that sent something, a `tile` of channels at a time, as `pixel * inputs + channel within the
tile`. Those of a tile and a pixel start at `first[tile's number * pixels + pixel]`. #}
{% macro by_pixel(sent, pixels, inputs, groups, tile, binary) %}
int count = 0, *listed = first;
for (int channel = 0; channel < {{inputs}}; channel += {{tile}})
for (int pixel = 0; pixel < {{pixels}}; pixel++) {
    const auto* sources = brian::{{sent}} + (pixel * {{groups}} + group) * {{inputs}} + channel;
    const int size = {{tile if inputs % tile == 0 else "std::min(%d, %d - channel)" % (tile, inputs)}};
    *listed++ = count;
    {{append("sources", "pixel * %d" % inputs, "size")|indent}}
    {% if not binary %}
    for (int n = listed[-1]; n < count; n++) amounts[n] = sources[active[n] - pixel * {{inputs}}];
    {% endif %}
}
*listed = count;
{% endmacro %}
