"""A cluster with a real node, in a virtual machine. `./dev test --node` runs its tests.

The node is a qemu guest under software emulation, made from Debian's packages. Its kubelet is shown
20 cores and 64 GiB, and a fake device plugin gives it two GPUs. The control plane and the registry
run beside it, in a network namespace that has no route out.

To add another of the kubelet's plugins, serve its methods with PluginSocket, as device_plugin.py
does. Debian's containerd has no CDI, so a claim can be prepared but not injected.
"""
