// A whole connection that keeps channels apart, as pooling and shortcuts do.
static inline int {{name}}(int64_t) {
    for (int row = 0; row < {{rows}}; row++)
    for (int column = 0; column < {{columns}}; column++) {
        double* __restrict current = brian::{{current}} + (row * {{columns}} + column) * {{groups}};
        {% if opens %}
        for (int c = 0; c < {{groups}}; c++) current[c] = 0;
        {% endif %}
        for (int ky = 0; ky < {{kernel[0]}}; ky++)
        for (int kx = 0; kx < {{kernel[1]}}; kx++) {
            const int y = row * {{stride[0]}} - {{padding[0]}} + ky * {{dilation[0]}};
            const int x = column * {{stride[1]}} - {{padding[1]}} + kx * {{dilation[1]}};
            if (y < 0 || y >= {{height}} || x < 0 || x >= {{width}}) continue;
            const auto* __restrict sent = brian::{{sent}} + (y * {{width}} + x) * {{groups}};
            const double* __restrict weights = _namespace{{buffer}} + (ky * {{kernel[1]}} + kx) * {{groups}};
            for (int c = 0; c < {{groups}}; c++) current[c] += weights[c] * sent[c];
        }
        {% if divisor > 1 %}
        for (int c = 0; c < {{groups}}; c++) current[c] /= {{divisor}}.0;
        {% endif %}
    }
    return 0;
}
