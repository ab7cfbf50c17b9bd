{% import "listing.cpp" as listing %}
{% import "summing.cpp" as summing %}
// A whole connection whose weights overflow the nearest cache. As gather.cpp, and in the same order, but one tile of weights
// at a time passes over a band of the image: those of one tap, for so many channels and one block of outputs.
static inline int {{name}}(int64_t) {
    {{summing.vectors(steps, block, outputs * groups)|indent}}
    constexpr int PIXELS = {{height * width}}, TILE = {{tile}}, BAND = std::min({{rows}}, std::max(512 / {{columns}}, 1));
    {{listing.places()|indent}}
    {{listing.lists(height * width, inputs, tile, binary)|indent}}
    struct alignas(64) Target {
        Lanes sum[VECTORS];
    };
    static Target targets[BAND * {{columns}}];
    {% if steps %}
    alignas(64) static int32_t wides[BAND * {{columns}}][PART];
    static struct { int room; bool moved; } states[BAND * {{columns}}];
    {% endif %}
    for (int group = 0; group < {{groups}}; group++) {
        {{listing.by_pixel(sent, height * width, inputs, groups, tile, binary)|indent(8)}}
        // If most weights will be needed, each target asks for a share of the next tile.
        constexpr int LINES = TILE * BLOCK * sizeof(Weight) / 64;
        const int ahead = count >= {{inputs * stride[0] * stride[1]}} ? LINES * 4 / (3 * BAND * {{columns}}) + 1 : 0;
        for (int block = 0; block < {{blocks}}; block++)
        for (int part = 0; part < BLOCK && block * BLOCK + part < {{outputs}}; part += PART)
        for (int top = 0; top < {{rows}}; top += BAND) {
            const int output = block * BLOCK + part, bottom = std::min(top + BAND, {{rows}}), size = (bottom - top) * {{columns}};
            std::memset(targets, 0, size * sizeof(Target));
            for (int at = 0; at < size; at++) {
                {% if steps %}
                states[at] = {most, false};
                {% elif not opens %}
                {{summing.target(current, "top * %d + at" % columns, outputs, groups)|indent(16)}}
                std::memcpy(targets + at, current, used * sizeof(double));
                {% endif %}
            }
            for (int ky = 0; ky < {{kernel[0]}}; ky++)
            for (int kx = 0; kx < {{kernel[1]}}; kx++)
            for (int channel = 0; channel < {{inputs}}; channel += TILE) {
                const long tap = (long(group * {{blocks}} + block) * {{kernel[0]}} + ky) * {{kernel[1]}} + kx;
                const long start = tap * {{inputs}} + channel;
                uintptr_t next = uintptr_t(_namespace{{buffer}} + (start + std::min(TILE, {{inputs}} - channel)) * BLOCK);
                for (int row = top; row < bottom; row++) {
                    const int y = row * {{stride[0]}} - {{padding[0]}} + ky * {{dilation[0]}};
                    if (y < 0 || y >= {{height}}) continue;
                    for (int column = 0; column < {{columns}}; column++) {
                        const int x = column * {{stride[1]}} - {{padding[1]}} + kx * {{dilation[1]}};
                        if (x < 0 || x >= {{width}}) continue;
                        for (int line = 0; line < ahead; line++, next += 64) __builtin_prefetch((const void*)next, 0, 2);
                        const int pixel = y * {{width}} + x, at = (row - top) * {{columns}} + column;
                        int n = first[channel / TILE * PIXELS + pixel];
                        const int end = first[channel / TILE * PIXELS + pixel + 1];
                        if (n == end) continue;
                        const long offset = start - pixel * {{inputs}};
                        Lanes sum[VECTORS];
                        {{summing.each_vector("sum[k] = targets[at].sum[k]")|indent(24)}}
                        {% if steps %}
                        int32_t* __restrict wide = wides[at];
                        auto [room, moved] = states[at];
                        {% endif %}
                        {{summing.add(steps, "_namespace%s + (offset + active[n]) * BLOCK + part" % buffer, "" if binary else "amounts[n]")|indent(24)}}
                        {% if steps %}
                        states[at] = {room, moved};
                        {% endif %}
                        {{summing.each_vector("targets[at].sum[k] = sum[k]")|indent(24)}}
                    }
                }
            }
            for (int at = 0; at < size; at++) {
                {{summing.target(current, "top * %d + at" % columns, outputs, groups)|indent(16)}}
                const Lanes* sum = targets[at].sum;
                {% if steps %}
                const int32_t* __restrict wide = wides[at];
                const bool moved = states[at].moved;
                {% endif %}
                {{summing.finish(steps, outputs, opens, divisor)|indent(16)}}
            }
        }
    }
    return 0;
}
