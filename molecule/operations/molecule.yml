---
# run, then maintain as the side effect. The hosts are in tests/integration/molecule/fleets.py.
scenario:
  test_sequence: [destroy, create, prepare, converge, idempotence, side_effect, verify, destroy]
