# One image for the API, Ray's head and the workers. See docs/deploy.md.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
# cpu, or a CUDA version that PyTorch is built for. Its wheels carry the CUDA libraries, and the node's driver the rest.
ARG CUDA=cu130
# The root file system is read-only at run time, so no process could keep what it compiled.
ENV UV_COMPILE_BYTECODE=1 UV_PYTHON=/opt/yolotune/bin/python
RUN python -m venv /opt/uv && /opt/uv/bin/pip install uv==0.14.0 && python -m venv --without-pip /opt/yolotune
WORKDIR /opt/source
COPY deploy/requirements.txt ./
# The ordinary release of PyTorch is its cu130 build.
RUN --mount=type=cache,target=/root/.cache/uv \
    if [ "$CUDA" != cu130 ]; then export UV_TORCH_BACKEND="$CUDA"; fi \
    && /opt/uv/bin/uv pip install --constraint requirements.txt torch torchvision \
    && /opt/uv/bin/uv pip install --no-deps --requirement requirements.txt

FROM build AS package
COPY pyproject.toml README.md LICENSE ./
COPY tuner tuner
COPY services services
RUN --mount=type=cache,target=/root/.cache/uv /opt/uv/bin/uv pip install --no-deps --prefix /opt/package .

FROM ${BASE}
# The links are for a login shell, which resets PATH. Ray's head asks cloud metadata addresses where it runs, unless
# its home holds that file.
RUN useradd --uid 1000 --create-home yolotune \
    && install --directory --owner yolotune /cache /data \
    && ln -s /opt/yolotune/bin/ray /opt/yolotune/bin/yolotune /usr/local/bin/ \
    && echo '{}' > /home/yolotune/ray_bootstrap_config.yaml
# The base image has no bytecode for the standard library, which every process would otherwise compile again.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=1)"
# Two layers, so that a new version of yolotune does not send the dependencies to every node again.
COPY --from=build /opt/yolotune /opt/yolotune
COPY --from=package /opt/package /opt/yolotune
# Some clusters mount the driver in /usr/local/nvidia. On a GPU, PyTorch builds some kernels with Triton unless told
# not to, and that needs a C compiler and a writable home.
ENV PATH=/opt/yolotune/bin:/usr/local/bin:/usr/bin:/bin:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    HOME=/home/yolotune \
    XDG_CACHE_HOME=/cache \
    XDG_CONFIG_HOME=/cache/config \
    CUDA_CACHE_PATH=/cache/cuda \
    TORCH_DISABLE_NATIVE_JIT=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled \
    YOLOTUNE_STORE=/data/store
USER 1000:1000
WORKDIR /tmp
EXPOSE 8000
CMD ["yolotune", "serve", "--host", "0.0.0.0"]
