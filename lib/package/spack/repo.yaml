repo:
  namespace: accrue
