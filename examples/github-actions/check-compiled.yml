# Copy this to .github/workflows in your own repository. It runs your tests, and fails if a function that they give to
# torch.compile differs from eager mode. Each failure is kept as a script that needs only torch.
name: check compiled code

on:
  pull_request:
  # A new PyTorch can bring a new bug, although your code has not changed.
  schedule:
    - cron: "0 4 * * 1"

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install
        env:
          # Set this variable of your repository to the path or the URL of a fuseproof wheel.
          WHEEL: ${{ vars.FUSEPROOF_WHEEL }}
        run: pip install . pytest "$WHEEL"
      - run: pytest --fuseproof --fuseproof-out=fuseproof.json --fuseproof-reduce=repros
      - uses: actions/upload-artifact@v7
        if: failure()
        with:
          name: fuseproof
          path: |
            fuseproof.json
            repros
