# orslot's configuration when it extends the cluster's own kube-scheduler.
schedulerName: default-scheduler
narrowFilter: true
leaderElection:
  namespace: orslot-system
  followScheduler: true
