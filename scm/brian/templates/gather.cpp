{% import "listing.cpp" as listing %}
{% import "summing.cpp" as summing %}
// A whole connection. It lists the sources that sent something, then sums their weights for each target in registers.
static inline int {{name}}(int64_t) {
    {{summing.vectors(steps, block, outputs * groups)|indent}}
    {{listing.places()|indent}}
    {{listing.lists(height * width, inputs, inputs, binary)|indent}}
    for (int group = 0; group < {{groups}}; group++) {
        {{listing.by_pixel(sent, height * width, inputs, groups, inputs, binary)|indent(8)}}
        for (int block = 0; block < {{blocks}}; block++)
        for (int part = 0; part < BLOCK && block * BLOCK + part < {{outputs}}; part += PART)
        for (int row = 0; row < {{rows}}; row++)
        for (int column = 0; column < {{columns}}; column++) {
            const int output = block * BLOCK + part;
            {{summing.target(current, "row * %d + column" % columns, outputs, groups)|indent(12)}}
            Lanes sum[VECTORS] = {};
            {% if steps %}
            alignas(64) int32_t wide[PART];
            int room = most;
            bool moved = false;
            {% elif not opens %}
            std::memcpy(sum, current, used * sizeof(double));
            {% endif %}
            for (int ky = 0; ky < {{kernel[0]}}; ky++) {
                const int y = row * {{stride[0]}} - {{padding[0]}} + ky * {{dilation[0]}};
                if (y < 0 || y >= {{height}}) continue;
                // Without dilation, the sources under a row of the kernel are one run of the list.
                for (int kx = 0; kx < {{kernel[1]}}; kx += {{run}}) {
                    const int x = column * {{stride[1]}} - {{padding[1]}} + kx * {{dilation[1]}};
                    int n = first[y * {{width}} + std::min(std::max(x, 0), {{width}})];
                    const int end = first[y * {{width}} + std::min(std::max(x + {{run}}, 0), {{width}})];
                    const long tap = (long({{group_at}} * {{blocks}} + block) * {{kernel[0]}} + ky) * {{kernel[1]}} + kx;
                    const long offset = (tap - y * {{width}} - x) * {{inputs}};
                    {{summing.add(steps, "_namespace%s + (offset + active[n]) * BLOCK + part" % buffer, "" if binary else "amounts[n]")|indent(20)}}
                }
            }
            {{summing.finish(steps, outputs, opens, divisor)|indent(12)}}
        }
    }
    return 0;
}
