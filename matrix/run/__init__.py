"""The probe, the executor and the limits of a run. harness/ runs inside an environment."""
