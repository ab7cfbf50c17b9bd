// Prints, for each sample, the class that fired most.
{% include "samples.h" %}
{% include "report.h" %}
static const double LOG_FLOOR = {{log_floor}};
static const double LOW[] = { {{low|join(", ")}} };
static const double WIDTH[] = { {{width|join(", ")}} };
static const int CORNERS = {{bends[0][0]|length}};
static const double BENDS[][2][CORNERS] = { {% for from, to in bends %}{ { {{from|join(", ")}} }, { {{to|join(", ")}} } }, {% endfor %}};
static const double GAMMA[] = { {{gamma|join(", ")}} };
static const std::vector<int> RECTIFIERS[] = { {% for own in rectifiers %}{ {{own|join(", ")}} }, {% endfor %}};

// Feature j in 0 to 1, along the line through its corners.
static double scaled(const int j, const double feature) {
    const double at = std::max((feature - LOW[j]) / WIDTH[j], 0.0), *from = BENDS[j][0], *to = BENDS[j][1];
    for (int k = 1; k < CORNERS; k++)
        if (at < from[k]) return (to[k] - to[k - 1]) / (from[k] - from[k - 1]) * (at - from[k - 1]) + to[k - 1];
    return 1;
}

static double encoded(const int j, const double feature) {
    return LOG_FLOOR > 0 ? std::log(LOG_FLOOR + (1 - LOG_FLOOR) * scaled(j, feature)) : scaled(j, feature);
}

static void classify() {
    std::vector<int> counts(CLASSES);
    std::vector<double> potential(CLASSES);
    for (int c = 0; c < CLASSES; c++) {
        counts[c] = {{get["outputs.count"]}}()[OUTPUTS[c]];
        for (const int rectifier : RECTIFIERS[c]) potential[c] += {{get["rectifiers.count"]}}()[rectifier];
        potential[c] -= duration() * GAMMA[c];
    }
    report(counts, potential);
}

static int front_end() {
    const char* far = " is far out of its training range: check the units and the order in columns.json, or export with --clip";
    each_sample({{"nullptr" if clip else "far"}}, encoded, classify);
    return finish();
}
