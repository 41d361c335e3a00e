from relpipe._cli.main import run

run()
