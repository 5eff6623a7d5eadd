# If Cargo.toml takes Purlin from a folder of your machine, take it from a git URL before you push this.
name: test
on: [push, pull_request]

jobs:
  test:
    strategy:
      matrix:
        os: [ubuntu-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y libasound2-dev libudev-dev
      - run: rustup default stable && rustup update stable && rustup component add clippy
      - uses: Swatinem/rust-cache@v2
      - run: cargo test
      - run: cargo run -- check
      - run: cargo clippy --all-targets -- -D warnings
