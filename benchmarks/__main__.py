"""`python -m benchmarks [GROUP...]` prints a table, and writes results/benchmarks.json."""

import os

# These halve NumPy's speed where they are set, which would bias the comparisons.
# NumPy reads them on import.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # leave a GPU to the timed processes


def main() -> None:
    import json
    import sys
    from dataclasses import asdict
    from functools import partial
    from pathlib import Path

    from benchmarks import gpu, interfaces, processes, steps, streaming, tables, uses
    from thesis_ae.backend.device import choose_device
    from thesis_ae.system.atomic import write_text

    groups = {
        "mnist": partial(processes.compare_with_peer, "mnist"),
        "square-room": partial(processes.compare_with_peer, "square-room"),
        "finetuning": steps.measure_finetuning,
        "pretraining": steps.measure_pretraining,
        "optimizers": steps.measure_optimizers,
        "fitting": tables.measure_fit_time,
        "small-images": tables.measure_small_image_fits,
        "growth": tables.measure_fit_scaling,
        "interfaces": interfaces.measure_interfaces,
        "streaming": streaming.measure_streaming,
        "pca": tables.compare_with_pca,
        "nested": uses.compare_nested,
        "categories": uses.compare_categories,
        "imputation": uses.compare_imputers,
        "outliers": uses.compare_detectors,
        "encoding": steps.measure_encoding,
        "start-up": processes.measure_startup,
        "quick-table": processes.measure_quick_table,
        "memory": processes.measure_peak_memory,
    }
    gpu_groups = {
        "devices": gpu.compare_devices,
        "batching": gpu.compare_batch_with_serial,
        "mnist-gpu": partial(processes.compare_with_peer, "mnist", "gpu"),
    }
    machine = choose_device().describe()
    all_groups = groups | gpu_groups
    names = sys.argv[1:] or list(all_groups if machine["device"] == "gpu" else groups)
    if unknown := set(names) - all_groups.keys():
        sys.exit(f"No such group: {', '.join(unknown)}. Choose from {', '.join(all_groups)}.")
    if machine["device"] != "gpu" and gpu_groups.keys() & set(names):
        sys.exit("JAX finds no GPU. `thesis-ae run --device gpu` says how to set one up.")
    print(machine, "\n\n| what | ours | against | theirs | their time over ours | |")
    print("| --- | ---: | --- | ---: | ---: | --- |")
    rows = []
    for row in (row for name in names for row in all_groups[name]()):
        peer = f"{row.peer:.3g} {row.unit} | {row.peer / row.ours:.2f}" if row.peer else " | "
        details = "; ".join(f"{name} {value}" for name, value in row.details.items())
        ours = f"{row.ours:.3g} {row.unit}"
        print(f"| {row.label} | {ours} | {row.against} | {peer} | {details} |", flush=True)
        rows.append(asdict(row))
        write_text(Path("results/benchmarks.json"), json.dumps({"machine": machine, "rows": rows}))


if __name__ == "__main__":
    main()
