from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.lab.fixtures"]

settings.register_profile("quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("stress", settings.get_profile("quick"), derandomize=False, max_examples=3000)
settings.load_profile("quick")
