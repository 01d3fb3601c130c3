"""Studies and benchmarks, on the public interface of daskdr."""
