/* Ones, since a plugin may divide by them. Each communicator's last, and have room for RCCL's. */
static ncclTunerConstants_v5_t *constants_of_one(ladder_t *ladder, void **ctx)
{
    double ones[2 * sizeof(ncclTunerConstants_v5_t) / sizeof(double)];
    for (size_t i = 0; i < sizeof ones / sizeof *ones; i++)
        ones[i] = 1;
    return TENON_KEEP(ladder, double, ctx, ones, sizeof ones / sizeof *ones);
}
