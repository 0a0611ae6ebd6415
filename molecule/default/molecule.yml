---
# provision, accept and report. The hosts are in tests/integration/molecule/fleets.py.
scenario:
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
