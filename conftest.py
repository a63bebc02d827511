pytest_plugins = ["pytester", "tests.lab.fixtures_android", "tests.lab.fixtures_windows"]
