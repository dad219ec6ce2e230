/* Compiled kernels, in the form that each device runtime loads. */
#ifndef TENON_KERNELS_IMAGE_H
#define TENON_KERNELS_IMAGE_H

/* The host's image is an array of these, ended by a NULL name. One call does a whole launch. */
typedef struct {
    const char *name;
    void (*run)(const void *parameter, unsigned blocks, unsigned threads);
} tenon_host_kernel_t;

extern const tenon_host_kernel_t tenon_pack_image_host[];
extern const unsigned char tenon_pack_image_cuda[], tenon_pack_image_hip[];
extern const unsigned char tenon_signal_image_cuda[], tenon_signal_image_hip[];

#endif
