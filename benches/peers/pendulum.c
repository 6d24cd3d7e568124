/* The double pendulum's closed loop, vectorised by hand: lanes innermost, and glibc's vector sine and exponential. */
#include <math.h>

enum { LANES = 32, WIDTH = 9 };
#define EACH for (int i = 0; i < LANES; i++)
static const double H = 0.005, M1 = 0.05, L1 = 0.0775, L2 = 0.25, M3 = 0.236, G = 9.8;
typedef double Row[LANES];

static inline void rates(Row *restrict k, Row *restrict s, const double *restrict u, const double *restrict m2) {
    Row s1, c1, s2, c2;
    /* Apart, or the compiler joins each pair into a sincos that it cannot vectorise. */
    EACH { s1[i] = sin(s[1][i]); s2[i] = sin(s[2][i]); }
    EACH { c1[i] = cos(s[1][i]); c2[i] = cos(s[2][i]); }
    EACH {
        double a = (4. / 3 * M1 + 4 * m2[i] + 4 * M3) * L1 * L1, b = 2 * m2[i] * L1 * L2, c = 4. / 3 * m2[i] * L2 * L2;
        double coupling = b * (c1[i] * c2[i] + s1[i] * s2[i]), swing = b * (s1[i] * c2[i] - c1[i] * s2[i]);
        double f1 = (M1 + 2 * m2[i] + 2 * M3) * L1 * (G * s1[i] + u[i] * c1[i]) - swing * s[5][i] * s[5][i];
        double f2 = m2[i] * L2 * (G * s2[i] + u[i] * c2[i]) + swing * s[4][i] * s[4][i];
        double inverse = 1 / (a * c - coupling * coupling);
        k[0][i] = s[3][i], k[1][i] = s[4][i], k[2][i] = s[5][i], k[3][i] = u[i];
        k[4][i] = (c * f1 - coupling * f2) * inverse, k[5][i] = (a * f2 - coupling * f1) * inverse;
    }
}

/* Each row of `w` is a unit's weights and then its bias. Returns the next layer's. */
static inline const double *layer(Row *restrict y, Row *restrict x, const double *restrict w, int inputs, int outputs, int elu) {
    for (int unit = 0; unit < outputs; unit++, w += inputs + 1) {
        EACH {
            double sum = w[inputs];
            for (int j = 0; j < inputs; j++) sum += w[j] * x[j][i];
            y[unit][i] = sum;
        }
        if (elu) EACH y[unit][i] = fmax(y[unit][i], 0) + exp(fmin(y[unit][i], 0)) - 1;
    }
    return w;
}

/* `starts` has a row for each state and then one for m2. `cases` is a multiple of LANES. */
void rollout(int cases, int steps, const double *starts, const double *weights, int network, double *costs) {
    for (int first = 0; first < cases; first += LANES) {
        Row s[6], t[6], k[4][6], a[WIDTH], b[WIDTH], u, cost = {0}, failed = {0};
        const double *m2 = starts + 6 * cases + first;
        for (int j = 0; j < 6; j++) EACH s[j][i] = starts[j * cases + first + i];
        for (int step = 0; step < steps; step++) {
            if (network) {
                const double *w = layer(b, a, layer(a, s, weights, 6, WIDTH, 1), WIDTH, WIDTH, 1);
                layer(&u, a, layer(a, b, w, WIDTH, WIDTH, 1), WIDTH, 1, 0);
            } else {
                layer(&u, s, weights, 6, 1, 0);
            }
            EACH {
                u[i] = fmin(fmax(u[i], -30), 30);
                cost[i] += 10 * s[0][i] * s[0][i] + 150 * s[1][i] * s[1][i] + 200 * s[2][i] * s[2][i]
                    + 5 * s[3][i] * s[3][i] + 30 * s[4][i] * s[4][i] + 15 * s[5][i] * s[5][i] + u[i] * u[i];
            }
            rates(k[0], s, u, m2);
            for (int stage = 1; stage < 4; stage++) {
                for (int j = 0; j < 6; j++) EACH t[j][i] = s[j][i] + (stage < 3 ? H / 2 : H) * k[stage - 1][j][i];
                rates(k[stage], t, u, m2);
            }
            for (int j = 0; j < 6; j++) EACH s[j][i] += H / 6 * (k[0][j][i] + k[3][j][i] + 2 * (k[1][j][i] + k[2][j][i]));
            EACH failed[i] = fmax(failed[i], fmax(fabs(s[0][i]) - 0.4, fmax(fabs(s[1][i]), fabs(s[2][i])) - 1.5707963));
        }
        EACH costs[first + i] = failed[i] > 0 ? -1 : cost[i] * H;
    }
}
