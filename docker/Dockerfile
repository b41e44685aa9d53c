# From the project's root: docker build -f docker/Dockerfile -t mechanobio .
ARG BASE=debian:bookworm-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/mechanobio
COPY pyproject.toml conda-pypi-map.json README.md run ./
COPY mechanobio mechanobio

# The C compiler and its headers stay, for FEniCSx's kernels.
ARG PREFIX=/opt/mechanobio/.pixi/envs/runtime
RUN export HOME=/tmp/build \
    && ./run --runtime mechanobio --version \
    && rm -rf /tmp/build .pixi/bootstrap \
    && (cd "$PREFIX" && rm -rf include/boost include/opencascade lib/*.a share/doc share/man) \
    && chmod -R a+rX /opt/mechanobio

# There is no entry point to activate anything. Apptainer mounts the user's home, and passes in
# each of the host's variables that the image does not set. Neither may displace what is here.
ENV PATH=${PREFIX}/bin:${PATH} \
    CC=${PREFIX}/bin/gcc \
    CFLAGS=-O3 \
    CPPFLAGS=-DNDEBUG \
    LDFLAGS=-L${PREFIX}/lib \
    PYTHONHOME=${PREFIX} \
    PYTHONPATH=/opt/mechanobio \
    PYTHONNOUSERSITE=1 \
    OMP_NUM_THREADS=1 \
    LANG=C.UTF-8
# Unprivileged Apptainer gives each rank its own user namespace, so none may look into another.
ENV MPIR_CVAR_CH4_CMA_ENABLE=0 \
    UCX_POSIX_USE_PROC_LINK=n \
    UCX_TLS=^cma
WORKDIR /work
CMD ["mechanobio", "--help"]
