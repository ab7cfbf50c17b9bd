// An estimator's map from raw features to its circuit's inputs.
static const char* BEYOND = " is far out of its training range: check the units and the order in columns.json, or export with --clip";
static const double ENDS[2][FEATURES] = { {% for side in ends %}{ {{side|join(", ")}} }, {% endfor %}};
static const double LOW[] = { {{low|join(", ")}} };
static const double WIDTH[] = { {{width|join(", ")}} };
static const int CORNERS = {{bends[0][0]|length}};
static const double BENDS[][2][CORNERS] = { {% for from, to in bends %}{ { {{from|join(", ")}} }, { {{to|join(", ")}} } }, {% endfor %}};

// Feature j in 0 to 1, along the line through its corners.
static double scaled(const int j, const double feature) {
    const double at = std::max((feature - LOW[j]) / WIDTH[j], 0.0), *from = BENDS[j][0], *to = BENDS[j][1];
    for (int k = 1; k < CORNERS; k++)
        if (at < from[k]) return (to[k] - to[k - 1]) / (from[k] - from[k - 1]) * (at - from[k - 1]) + to[k - 1];
    return 1;
}

static double encoded(const int j, const double feature) {
    return {{"std::log" if logarithmic}}(ENDS[0][j] + (ENDS[1][j] - ENDS[0][j]) * scaled(j, feature));
}
