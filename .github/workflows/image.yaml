# Pushes IMAGE:VERSION and IMAGE:VERSION-cpu. In the repository's settings, set the variables IMAGE (with its registry)
# and REGISTRY_USER, and the secret REGISTRY_PASSWORD.
name: Image
on:
  workflow_dispatch:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  push:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        include:
          - {cuda: cu130, suffix: ""}
          - {cuda: cpu, suffix: -cpu}
    env:
      REPOSITORY: ${{ vars.IMAGE }}
    steps:
      - uses: actions/checkout@v4
      - name: Make room for CUDA
        run: sudo rm -rf /usr/share/dotnet /usr/local/lib/android /opt/ghc
      - name: Sign in
        env:
          NAME: ${{ vars.REGISTRY_USER }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: docker login "${REPOSITORY%%/*}" --username "$NAME" --password-stdin <<<"$PASSWORD"
      - name: Build and push
        run: |
          version="$(sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)"
          make image IMAGE="$REPOSITORY:$version${{ matrix.suffix }}" CUDA=${{ matrix.cuda }}
