# TensorFlow 1.15 has wheels for x86-64 only, so an Arm machine gets the compat runtime.
ARG BASE=python:3.7.17-slim@sha256:b53f496ca43e5af6994f8e316cf03af31050bf7944e0e4a308ad86c001cf028b
ARG ARM_BASE=python:3.11.9-slim-bookworm@sha256:8fb099199b9f2d70342674bd9dbccd3ed03a258f26bbd1d556822c6dfc60c317
# Podman needs this line, and Docker would blank the value if the line gave none.
ARG TARGETARCH=${TARGETARCH}

FROM ${BASE} AS on-amd64
ENV LOCK_FILE=requirements.txt

FROM ${ARM_BASE} AS on-arm64
ENV LOCK_FILE=requirements-compat.txt

# Docker's legacy builder sets no TARGETARCH, so on Arm it must be told.
FROM on-${TARGETARCH:-amd64}
RUN if [ "$(uname -m)" = aarch64 ] && [ "${LOCK_FILE}" = requirements.txt ]; then \
        echo "This is an Arm machine: add --build-arg TARGETARCH=arm64 to docker build." >&2; \
        exit 2; \
    fi

# Any --user must work, so whatever gets written at run time goes where all may write.
ENV PYTHONUNBUFFERED=1 \
    PYTHONPATH=/birnn \
    BIRNN_DATA_DIR=/opt/birnn-data \
    HOME=/tmp \
    MPLCONFIGDIR=/tmp/matplotlib \
    PATH=/birnn:${PATH}
WORKDIR /birnn

# For a mirror: --build-arg PIP_INDEX_URL=... --build-arg BIRNN_DATA_SOURCE=pypi
ARG PIP_INDEX_URL
# For a mirror on http://, its host name too.
ARG PIP_TRUSTED_HOST
COPY ${LOCK_FILE} .
RUN pip install --no-cache-dir --require-hashes -r ${LOCK_FILE}

ARG BIRNN_DATA_SOURCE
COPY . .
# A copy that came through Windows may have lost the launcher's line ends and its x bit.
RUN sed -i 's/\r$//' birnn \
    && chmod +x birnn \
    && python common/launcher/clear_executable_stack.py \
    && PIP_NO_CACHE_DIR=1 birnn data \
    && python -m compileall -q common \
    && chmod -R a+rX /birnn /opt/birnn-data \
    && install -d -m 1777 runs \
    && useradd --uid 1000 --no-create-home birnn \
    && rm -rf /tmp/* /tmp/.cache

USER birnn
CMD ["python", "tutorials/01_birnn_mnist.py"]
