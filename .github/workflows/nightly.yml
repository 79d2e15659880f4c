# One build, a campaign in shards on many machines, and a job that merges them into the nightly report. The wheel
# that it builds is then tried on a bare Debian.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  CCACHE_DIR: /tmp/ccache

jobs:
  build:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - run: ci/build fuseproof
      - uses: actions/upload-artifact@v7
        with:
          name: fuseproof
          path: build/release/bin/fuseproof
          if-no-files-found: error

  shard:
    needs: build
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # The merge job expects just these.
        shard: [0, 1, 2, 3, 4, 5, 6, 7]
    env:
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          name: fuseproof
          path: bin
      - run: ci/install libz3-dev libfmt-dev libboost-context-dev libmimalloc-dev
      - name: Fuzz
        # Findings fail the merge job, which knows which of them are new.
        run: |
          chmod +x bin/fuseproof
          bin/fuseproof fuzz --seed "$GITHUB_RUN_ID" --shard "$SHARD/$SHARDS" --time 1h --max-findings 200 \
            --known corpus/known.txt --out "shard-$SHARD" || (($? == 1))
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}
          if-no-files-found: error

  merge:
    needs: [build, shard]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 240
    steps:
      # Without git the checkout is a plain download, and the report cannot name its commit. The folder belongs to the
      # runner's user, so git must be told to trust it.
      - name: Install git
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends git ca-certificates bzip2
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      # The wheel's compiler comes from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          generate-run-shell: false
          micromamba-binary-path: /usr/local/bin/micromamba
      - uses: actions/cache/restore@v5
        with:
          path: |
            /tmp/ccache
            build/nightly/corpus
          key: nightly-${{ github.run_id }}
          restore-keys: nightly-
      - name: Merge the shards and run the other stages
        # A shard that was lost gets an empty folder, which the report names.
        run: |
          mkdir -p shards/shard-{0..7}
          ci/nightly --time 2h --known corpus/known.txt --out report --shards shards/shard-*
      - if: always()
        run: cat report/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report
          path: report
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: wheel
          path: build/nightly/wheel/*.whl
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: |
            /tmp/ccache
            build/nightly/corpus
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}

  install:
    needs: merge
    # A finding fails the merge job, and says nothing about its wheel.
    if: ${{ !cancelled() && needs.merge.result != 'skipped' }}
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          name: wheel
          path: wheel
      - name: Use the wheel without root, a compiler or any of the build's packages
        run: |
          ci/install python3-venv ca-certificates
          useradd --create-home user
          runuser -u user -- ci/internal/check-wheel wheel/*.whl
      - name: Test PyTorch with it
        # torch.compile builds its kernels with these.
        run: |
          ci/install g++ python3-dev
          runuser -u user -- ci/internal/check-wheel wheel/*.whl torch==2.14.1
