# A balance for the namespace team-a. By default a core costs 1 credit an hour, and a GPU 20.
apiVersion: orslot.io/v1alpha1
kind: Allocation
metadata:
  name: team-a
spec:
  initial: 100
  rate: 10
  max: 500
  whenEmpty: Hold
  keywords: [biology]
