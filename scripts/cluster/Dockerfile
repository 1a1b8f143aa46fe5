# An image that carries the library, for the init container of kubernetes.yaml. The release build
# loads in any image that has glibc 2.17 or later.
#
#     make release
#     docker build --file scripts/cluster/Dockerfile --tag REGISTRY/cuheadroom build/release
FROM busybox:1.36
COPY libcuheadroom.so /libcuheadroom.so
USER 65534
