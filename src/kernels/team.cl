/* A team is a power of two of a group's threads, `step` apart, that work on one result. All of the
 * group's threads must call these together; the order of the sum is fixed. */

SHARED_FUNCTION real team_reduce(LOCAL real *scratch, real value, int team, int step, int is_max) {
    int member = THREAD / step % team;
    BARRIER(); /* the last result may still be being read */
    scratch[THREAD] = value;
    for (int reach = team / 2; reach > 0; reach /= 2) {
        BARRIER();
        if (member >= reach) continue;
        real other = scratch[THREAD + reach * step];
        scratch[THREAD] = value = is_max ? fmax(value, other) : value + other;
    }
    BARRIER();
    return scratch[THREAD - member * step];
}

SHARED_FUNCTION real team_sum(LOCAL real *scratch, real value, int team, int step) {
    return team_reduce(scratch, value, team, step, 0);
}

SHARED_FUNCTION real team_max(LOCAL real *scratch, real value, int team) {
    return team_reduce(scratch, value, team, 1, 1);
}
