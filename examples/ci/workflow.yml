# Save as .github/workflows/policy.yml. It expects shop.yaml and policy.yaml at the top of the repository,
# and a requirements.txt that pins pairbench.
name: policy
on: [push, pull_request]
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -r requirements.txt
      - run: pairbench run shop.yaml
      - run: pairbench attack shop --condition guarded
      - run: pairbench verify shop --condition guarded --max-lost 0 --max-worst 0 --replay
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shop
          path: |
            data/shop
            provenance/shop
