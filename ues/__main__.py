from ues.cli.main import main

main()
