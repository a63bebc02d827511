pytest_plugins = ["pytester", "tests.lab.fixtures_android"]
