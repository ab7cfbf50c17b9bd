{% import "listing.cpp" as listing %}
// A whole connection from few channels, with weights on a grid. As scatter.cpp, but without a branch: the
// kernel is padded to a multiple of the stride, and the sums have a border, so every source reaches as many.
static inline int {{name}}(int64_t) {
    constexpr int SOURCES = {{height * width * inputs}}, BLOCK = {{block}};
    constexpr int DOWN = {{stored[0] // stride[0]}}, ACROSS = {{stored[1] // stride[1]}};
    constexpr int ROWS = std::max({{(height - 1 + padding[0]) // stride[0] + 1}}, {{rows}}) + DOWN - 1;
    constexpr int COLUMNS = std::max({{(width - 1 + padding[1]) // stride[1] + 1}}, {{columns}}) + ACROSS - 1;
    {{listing.places()|indent}}
    static std::vector<int> active_list(SOURCES + 8);
    int *__restrict active = active_list.data(), count = 0;
    const auto* __restrict sent = brian::{{sent}};
    {{listing.append("sent", "0", "SOURCES")|indent}}
    struct Start { uint32_t weights, sums; };
    static const std::vector<Start> start_list = [] {
        std::vector<Start> found(SOURCES);
        for (int source = 0; source < SOURCES; source++) {
            const int y = source / {{width * inputs}} + {{padding[0]}}, x = source / {{inputs}} % {{width}} + {{padding[1]}};
            found[source].weights = ((y % {{stride[0]}} * {{stored[1]}} + x % {{stride[1]}}) * {{inputs}} + source % {{inputs}}) * BLOCK;
            found[source].sums = uint32_t(y / {{stride[0]}} * COLUMNS + x / {{stride[1]}}) * BLOCK;
        }
        return found;
    }();
    const Start* __restrict starts = start_list.data();
    const auto add_as = [&](auto zero) {
        typedef decltype(zero) Sum;
        static std::vector<Sum> sum_list(long(ROWS) * COLUMNS * BLOCK);
        Sum* __restrict sums = sum_list.data();
        const auto* __restrict kernel = _namespace{{buffer}};
        std::memset(sums, 0, sum_list.size() * sizeof(Sum));
        // What the next source needs is read before this one's sums are written, or it would wait for them.
        active[count] = 0;
        Start next = starts[active[0]];
        Sum next_amount = sent[active[0]];
        for (int n = 0; n < count; n++) {
            const Sum amount = std::exchange(next_amount, sent[active[n + 1]]);
            const auto* weights = kernel + next.weights;
            Sum* corner = sums + std::exchange(next, starts[active[n + 1]]).sums;
            #pragma GCC unroll 8
            for (int up = 0; up < DOWN; up++)
            #pragma GCC unroll 8
            for (int left = 0; left < ACROSS; left++) {
                Sum* __restrict sum = corner + ((DOWN - 1 - up) * COLUMNS + ACROSS - 1 - left) * BLOCK;
                const auto* __restrict tap = weights + (up * {{stride[0] * stored[1]}} + left * {{stride[1]}}) * {{inputs}} * BLOCK;
                #pragma omp simd
                for (int k = 0; k < BLOCK; k++) sum[k] += tap[k] * amount;
            }
        }
        const double* __restrict steps = _namespace{{steps}};
        for (int row = 0; row < {{rows}}; row++)
        for (int column = 0; column < {{columns}}; column++) {
            const Sum* __restrict sum = sums + (long(row + DOWN - 1) * COLUMNS + column + ACROSS - 1) * BLOCK;
            double* __restrict current = brian::{{current}} + (row * {{columns}} + column) * {{outputs}};
            #pragma omp simd
            for (int k = 0; k < {{outputs}}; k++)
                current[k] = ({{"" if opens else "current[k] + "}}sum[k] * steps[k]){{" / %d.0" % divisor if divisor > 1}};
        }
    };
    // Event counts are whole and small, and 32 bits then hold any sum.
    const double most = _namespace{{steps}}[{{outputs}}] / {{kernel[0] * kernel[1] * inputs}};
    int others = 0;
    for (int n = 0; n < count; n++) {
        const double size = std::abs(sent[active[n]]);
        others |= (size > most) | (size + 0x1p52 - 0x1p52 > size) | (size + 0x1p52 - 0x1p52 < size);
    }
    others ? add_as(double()) : add_as(int32_t());
    return 0;
}
