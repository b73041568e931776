"""The objects of Dynamic Resource Allocation, as NVIDIA's, AMD's and Intel's drivers have them."""

from collections.abc import Mapping, Sequence
from typing import Any

from deploy.local import Json
from deploy.local.objects import make

DRIVER = "gpu.nvidia.com"
MIG_CLASS = "mig.nvidia.com"


def device_class(name: str = DRIVER, kind: str = "gpu", driver: str = DRIVER, **spec: Any) -> Json:
    """With no `kind` it selects all of the driver's devices, as AMD's and Intel's do."""
    of_kind = f" && device.attributes['{driver}'].type == '{kind}'" if kind else ""
    if name == DRIVER:  # The API server drops it unless DRAExtendedResource is on.
        spec.setdefault("extendedResourceName", "nvidia.com/gpu")
    selector = {"cel": {"expression": f"device.driver == '{driver}'{of_kind}"}}
    return make("DeviceClass", name, spec={"selectors": [selector], **spec})


def gpu(
    name: str,
    product: str = "NVIDIA H100",
    memory: str = "80Gi",
    attributes: Mapping[str, str] | None = None,
    **fields: Any,
) -> Json:
    """Further keywords are the device's fields, such as allowMultipleAllocations."""
    texts = {"type": "gpu", "productName": product, "uuid": f"GPU-{name}", **(attributes or {})}
    return {
        "name": name,
        "attributes": {key: {"string": text} for key, text in texts.items()}
        | {"cudaComputeCapability": {"version": "9.0.0"}, "smCount": {"int": 132}},
        "capacity": {"memory": {"value": memory}},
        **fields,
    }


def gpus(count: int, **options: Any) -> list[Json]:
    return [gpu(f"gpu-{i}", **options) for i in range(count)]


def shared_gpu(name: str, mebibytes: int, shares: int | None = None) -> Json:
    """As with the driver's consumableShares, set to `memory` or to a number."""
    whole = f"{mebibytes}Mi"
    valid = {"min": "0" if shares else "1Mi", "max": whole, "step": "1Mi"}
    policy = {"default": "0" if shares else whole, "validRange": valid}
    capacity = {"memory": {"value": whole, "requestPolicy": policy}}
    if shares:
        valid = {"min": "1", "max": str(shares), "step": "1"}
        policy = {"default": "1", "validRange": valid}
        capacity["shares"] = {"value": str(shares), "requestPolicy": policy}
    return gpu(name, allowMultipleAllocations=True, capacity=capacity)


def _device(name: str, attributes: Mapping[str, str | int | bool], **capacity: str) -> Json:
    kinds = {str: "string", int: "int", bool: "bool"}
    return {
        "name": name,
        "attributes": {key: {kinds[type(value)]: value} for key, value in attributes.items()},
        "capacity": {key: {"value": value} for key, value in capacity.items()},
    }


def amd_gpus(count: int, profile: str = "spx_nps1", per_card: int = 1) -> list[Json]:
    """Whole MI300X cards, or their partitions."""
    whole = per_card == 1
    return [
        _device(
            f"gpu-{i}-{128 + i}",
            {
                "type": "amdgpu" if whole else "amdgpu-partition",
                "productName": "AMD_Instinct_MI300X_OAM",
                "family": "AI",
                "partitionProfile": profile,
                "pciAddr" if whole else "parentPciAddr": f"0000:{i // per_card:02x}:00.0",
                "cardIndex": i,
                "renderIndex": 128 + i,
            },
            memory=f"{192 // per_card}Gi",
            computeUnits=str(304 // per_card),
        )
        for i in range(count)
    ]


def intel_gpus(count: int) -> list[Json]:
    same = {"type": "gpu", "model": "Max 1100", "family": "Data Center Max", "driver": "i915"}
    return [
        _device(
            f"0000-{i:02x}-00-0-0x0bda",
            {**same, "sriov": True, "health": "Healthy", "pciAddress": f"0000:{i:02x}:00.0"},
            memory="49136Mi",
            millicores="1k",
        )
        for i in range(count)
    ]


def taint_rule(name: str, **selector: str) -> Json:
    taint = {"key": "example.com/broken", "effect": "NoSchedule"}
    return make("DeviceTaintRule", name, spec={"deviceSelector": selector, "taint": taint})


def mig_slice(name: str, profile: str, memory: str) -> Json:
    return gpu(name, memory=memory, attributes={"type": "mig", "profile": profile})


def resource_slice(
    node: str, devices: Sequence[Json], generation: int = 1, driver: str = DRIVER
) -> Json:
    pool = {"name": node, "generation": generation, "resourceSliceCount": 1}
    spec = {"driver": driver, "nodeName": node, "pool": pool, "devices": list(devices)}
    return make("ResourceSlice", f"{node}-{generation}", spec=spec)


def claim(name: str, count: int = 1, **exactly: Any) -> Json:
    request = {"name": "gpus", "exactly": {"deviceClassName": DRIVER, "count": count, **exactly}}
    return make("ResourceClaim", name, spec={"devices": {"requests": [request]}})


def claim_template(name: str, count: int = 1, **exactly: Any) -> Json:
    return make("ResourceClaimTemplate", name, spec={"spec": claim(name, count, **exactly)["spec"]})


def template_of(name: str, **request: Any) -> Json:
    """With one request, given by its fields."""
    spec = {"devices": {"requests": [{"name": "gpus", **request}]}}
    return make("ResourceClaimTemplate", name, spec={"spec": spec})


def using(pod: Json, **source: str) -> Json:
    """The pod, with a resourceClaimName or a resourceClaimTemplateName for its first container."""
    pod["spec"]["resourceClaims"] = [{"name": "own", **source}]
    pod["spec"]["containers"][0]["resources"]["claims"] = [{"name": "own"}]
    return pod


def results_of(resource_claim: Json) -> list[Json]:
    allocation = resource_claim.get("status", {}).get("allocation", {})
    return list(allocation.get("devices", {}).get("results", []))
