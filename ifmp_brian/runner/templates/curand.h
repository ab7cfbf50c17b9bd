// brian2cuda sets up cuRAND in every project, and some toolkits come without it. This network never calls rand(),
// so these few names stand in for the library. To add noise, delete this file and curand_kernel.h, and link -lcurand.
#pragma once
#include <cstdio>
#include <cstdlib>

enum curandStatus_t { CURAND_STATUS_SUCCESS };
struct curandGenerator_t {};
struct curandState {};

inline const char* _curandGetErrorEnum(curandStatus_t) { return "cuRAND is left out"; }

inline curandStatus_t without_curand() {
    std::fputs("this project was built without cuRAND, and cannot draw from it: see curand.h\n", stderr);
    std::_Exit(1);
}

#define curand_init(...)
{% for name in "CreateGenerator DestroyGenerator SetGeneratorOffset SetPseudoRandomGeneratorSeed".split() %}
#define curand{{name}}(...) CURAND_STATUS_SUCCESS
{% endfor %}
{% for name in "Uniform UniformDouble Normal NormalDouble Poisson".split() %}
#define curandGenerate{{name}}(...) without_curand()
{% endfor %}
