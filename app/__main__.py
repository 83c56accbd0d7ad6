from pairbench.app.cli import main

main()
