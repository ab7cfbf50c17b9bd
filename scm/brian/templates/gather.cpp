// A whole connection. It lists the sources that sent something, then sums their weights for each target in registers.
static inline int {{name}}(int64_t) {
    typedef double Lanes __attribute__((vector_size(64), aligned(8)));
    constexpr int PIXELS = {{height * width}}, VECTORS = {{block // 8}};
    static std::vector<int> active_list(PIXELS * {{inputs}} + 1), first_list(PIXELS + 1);
    int *__restrict active = active_list.data(), *__restrict first = first_list.data();
    for (int group = 0; group < {{groups}}; group++) {
        const auto* __restrict sent = brian::{{sent}} + group * {{inputs}};
        int count = 0;
        for (int pixel = 0; pixel < PIXELS; pixel++) {
            first[pixel] = count;
            for (int channel = 0; channel < {{inputs}}; channel++) {
                active[count] = pixel * {{inputs}} + channel;
                count += sent[pixel * {{inputs * groups}} + channel] != 0;
            }
        }
        first[PIXELS] = count;
        for (int block = 0; block < {{blocks}}; block++)
        for (int top = 0; top < {{kernel[0]}}; top += {{rows_at_once}})
        for (int row = 0; row < {{rows}}; row++)
        for (int column = 0; column < {{columns}}; column++) {
            double* current = brian::{{current}} + (row * {{columns}} + column) * {{outputs * groups}} + group * {{outputs}} + block * {{block}};
            const int used = {{block if outputs % block == 0 else "std::min(%d, %d - block * %d)" % (block, outputs, block)}};
            Lanes sum[VECTORS] = {};
            if ({{"top > 0" if opens else "true"}}) std::memcpy(sum, current, used * sizeof(double));
            for (int ky = top; ky < top + {{rows_at_once}}; ky++) {
                const int y = row * {{stride[0]}} - {{padding[0]}} + ky * {{dilation[0]}};
                if (y < 0 || y >= {{height}}) continue;
                // Without dilation, the sources under a row of the kernel are one run of the list.
                for (int kx = 0; kx < {{kernel[1]}}; kx += {{run}}) {
                    const int x = column * {{stride[1]}} - {{padding[1]}} + kx * {{dilation[1]}};
                    const int end = first[y * {{width}} + std::min(std::max(x + {{run}}, 0), {{width}})];
                    const long tap = (long(group * {{blocks}} + block) * {{kernel[0]}} + ky) * {{kernel[1]}} + kx;
                    const long offset = (tap - y * {{width}} - x) * {{inputs}};
                    for (int n = first[y * {{width}} + std::min(std::max(x, 0), {{width}})]; n < end; n++) {
                        const Lanes* weights = (const Lanes*)_namespace{{buffer}} + (offset + active[n]) * VECTORS;
                        {% if not binary %}
                        const double amount = sent[active[n] / {{inputs}} * {{inputs * groups}} + active[n] % {{inputs}}];
                        {% endif %}
                        #pragma GCC unroll 16
                        for (int k = 0; k < VECTORS; k++) sum[k] += weights[k]{{"" if binary else " * amount"}};
                    }
                }
            }
            {% if divisor > 1 %}
            if (top + {{rows_at_once}} == {{kernel[0]}})
                for (Lanes& lanes : sum) lanes /= {{divisor}}.0;
            {% endif %}
            std::memcpy(current, sum, used * sizeof(double));
        }
    }
    return 0;
}
