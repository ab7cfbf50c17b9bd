// Prints, for each sample, the values that the output neurons' spikes stand for, or with --counts their evidence.
{% include "samples.h" %}
static int front_end() {
    each_sample([] {
        for (int k = 0; k < OUTPUT_COUNT; k++)
            std::fprintf(results, "%s%.10g", k ? "\t" : "", show_counts ? evidence(k) : {{target[0]}} + {{target[1]}} * value(k));
        end_line();
    });
    return 0;
}
