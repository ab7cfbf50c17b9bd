// A whole connection that takes the largest value in each window.
static inline int {{name}}(int64_t) {
    using Sent = std::remove_pointer_t<decltype(brian::{{sent}})>;
    static std::vector<Sent> largest_list({{groups}});
    Sent* __restrict largest = largest_list.data();
    for (int row = 0; row < {{rows}}; row++)
    for (int column = 0; column < {{columns}}; column++) {
        for (int c = 0; c < {{groups}}; c++) largest[c] = -INFINITY;
        for (int ky = 0; ky < {{kernel[0]}}; ky++)
        for (int kx = 0; kx < {{kernel[1]}}; kx++) {
            const int y = row * {{stride[0]}} - {{padding[0]}} + ky * {{dilation[0]}};
            const int x = column * {{stride[1]}} - {{padding[1]}} + kx * {{dilation[1]}};
            if (y < 0 || y >= {{height}} || x < 0 || x >= {{width}}) continue;
            const Sent* __restrict sent = brian::{{sent}} + (y * {{width}} + x) * {{groups * inputs}};
            for (int channel = 0; channel < {{inputs}}; channel++)
            for (int c = 0; c < {{groups}}; c++) largest[c] = std::max(largest[c], sent[c * {{inputs}} + channel]);
        }
        double* __restrict current = brian::{{current}} + (row * {{columns}} + column) * {{groups}};
        for (int c = 0; c < {{groups}}; c++) current[c] {{"=" if opens else "+="}} largest[c];
    }
    return 0;
}
