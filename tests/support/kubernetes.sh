#!/bin/bash
# The first process of a one-node Kubernetes cluster, as root of a user namespace of its own: a kubelet that is
# really root changes the host's sysctls. It runs in a folder with image.tar, and its argument is the model's port.
set -e
ip() { busybox ip "$@"; }
hostname node
ip link set lo up
ip addr add 10.77.0.1/32 dev lo
mkdir lib log networks
mount --bind lib /var/lib
mount --bind log /var/log
mount -t tmpfs run /run
mount --make-rshared /

openssl genrsa -out accounts.key 2048
token=$(openssl rand -hex 16)
echo "$token,admin,1,system:masters" >tokens
cat >kubeconfig <<END
{"apiVersion": "v1", "kind": "Config", "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
 "current-context": "test", "users": [{"name": "admin", "user": {"token": "$token"}}],
 "clusters": [{"name": "test", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": true}}]}
END
cat >networks/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.79.0.0/24"}}]}
END
cat >containerd.toml <<END
version = 2
[plugins."io.containerd.internal.v1.opt"]
path = "$PWD/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/agents:1"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$(dirname "$(command -v runc)")/../lib/cni"
conf_dir = "$PWD/networks"
END
cat >kubelet.json <<END
{"kind": "KubeletConfiguration", "apiVersion": "kubelet.config.k8s.io/v1beta1", "featureGates": {"KubeletInUserNamespace": true},
 "cgroupsPerQOS": false, "enforceNodeAllocatable": [], "failSwapOn": false, "failCgroupV1": false, "resolvConf": "",
 "makeIPTablesUtilChains": false, "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100,
 "localStorageCapacityIsolation": false, "volumePluginDir": "$PWD/volumes", "authorization": {"mode": "AlwaysAllow"},
 "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
 "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock"}
END
export KUBECONFIG=$PWD/kubeconfig

/usr/bin/python3 -c "import signal, ssh_machine; ssh_machine.relay(('0.0.0.0', $1), '$PWD/model.sock'); signal.pause()" &
etcd --data-dir etcd --unsafe-no-fsync >etcd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates --bind-address 127.0.0.1 \
  --advertise-address 10.77.0.1 --token-auth-file tokens --service-account-issuer test \
  --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
  --service-cluster-ip-range 10.78.0.0/24 --disable-admission-plugins ServiceAccount \
  --kubelet-preferred-address-types InternalIP >api.log 2>&1 &
containerd -c containerd.toml >containerd.log 2>&1 &
until ctr -n k8s.io images import image.tar >import.log 2>&1; do sleep 1; done
until kubectl get --raw /readyz; do sleep 1; done
kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 >controllers.log 2>&1 &
kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0 >scheduler.log 2>&1 &
kubelet --config kubelet.json --kubeconfig kubeconfig --node-ip 10.77.0.1 >kubelet.log 2>&1 &
wait
