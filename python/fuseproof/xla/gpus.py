"""GPUs for which JAX's CUDA plugin compiles although they are not there."""

import functools
from typing import Any

import jax
import numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, SingleDeviceSharding

# What XLA's fusions and tilings depend on, with the figures of an H100 SXM.
H100 = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info { major: 9 minor: 10 }
gpu_device_info {
  cuda_compute_capability { major: 9 feature_extension: ACCELERATED_FEATURES }
  core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
  registers_per_block_limit: 65536 registers_per_core_limit: 65536
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448 shared_memory_per_core: 233472
  l2_cache_size: 52428800 device_memory_size: 84942979072 memory_bandwidth: 3352320000000
}
"""
# Autotuning runs kernels.
OPTIONS: dict[str, object] = {"xla_gpu_autotune_level": 0}


@functools.cache
def absent_gpus(count: int, /) -> list[Any]:
    """Devices for a `Mesh` or a sharding. A function that is placed on them can be proved, and cannot be run.

    They are cached, since JAX does not mix the devices of two topologies.
    """
    from fuseproof import UnsupportedError

    try:
        return list(topologies.get_topology_desc(platform="cuda", target_config=H100, topology=f"1x1x{count}").devices)
    except (RuntimeError, NotImplementedError) as error:
        raise UnsupportedError(
            "compiling for a GPU that is not there takes JAX's CUDA plugin (pip install 'jax[cuda13-local]'), and "
            f"JAX_PLATFORMS=cpu in the environment, without which the plugin does not load: {error}"
        ) from error


def on_absent_gpus(arguments: Any) -> Any:
    """Replaces each array by its shape, on as many GPUs as it had devices."""

    def moved(x: Any) -> Any:
        if not isinstance(x, jax.Array | np.ndarray | jax.ShapeDtypeStruct):
            return x
        sharding = getattr(x, "sharding", None)
        if isinstance(sharding, NamedSharding) and isinstance(mesh := sharding.mesh, Mesh):
            devices = np.reshape(absent_gpus(mesh.size), mesh.devices.shape)
            sharding = NamedSharding(Mesh(devices, mesh.axis_names, axis_types=mesh.axis_types), sharding.spec)
        else:
            sharding = SingleDeviceSharding(absent_gpus(1)[0]) if not is_sharded else None
        dtype = jax.dtypes.canonicalize_dtype(x.dtype, allow_extended_dtype=True)
        return jax.ShapeDtypeStruct(x.shape, dtype, sharding=sharding, weak_type=getattr(x, "weak_type", False))

    is_sharded = any(isinstance(getattr(x, "sharding", None), NamedSharding) for x in jax.tree.leaves(arguments))
    return jax.tree.map(moved, arguments)
