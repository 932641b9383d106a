name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - name: Install what the tests of disk images, PDFs and the paper method need
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y libgl1 poppler-utils ewf-tools dosfstools mtools ntfs-3g exfatprogs qemu-utils p7zip-full genisoimage zip
      # A test that needs the sample photographs, or the Java hosts of .ci/hosts.sh, skips and says so.
      - run: python run.py test
