from relpipe._cli.main import main

main(prog_name="relpipe")
